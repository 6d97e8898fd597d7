"""Sharing one command's work among several cards, or among a cluster's jobs.

The command's own process chooses the work, builds every commit and stores every result. It cuts the work into tasks.
A station, which is a process with one card, does a task and sends back what it found.
"""
