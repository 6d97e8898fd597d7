"""Reading and writing the results folder, and finding the changes in the history that it holds."""
