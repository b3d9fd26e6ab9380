"""Growing trees on binned rows."""
