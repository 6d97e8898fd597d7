"""The machine that measures: its cards, its cores, its memory, and the locks that keep runs apart."""
