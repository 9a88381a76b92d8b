"""The compiled core. Its source is the C++ beside this file."""
