"""cNORM's method: raw scores as a polynomial in norm score and age."""
