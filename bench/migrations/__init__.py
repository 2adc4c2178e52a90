"""Load-time migrations: `formatN` converts results from format N to format N + 1."""
