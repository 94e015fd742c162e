"""Reads the user's areas, registers, spreadsheets and labelled objects."""
