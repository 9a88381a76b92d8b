"""Models from JSON Schemas and Pydantic classes, and the JSON Schema of a model's data."""
