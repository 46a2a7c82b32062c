"""MLflow: the only place that imports it or knows its tables."""
