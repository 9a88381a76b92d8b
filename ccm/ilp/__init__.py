"""Ground problems as integer linear programs: encodings, solvers and export."""
