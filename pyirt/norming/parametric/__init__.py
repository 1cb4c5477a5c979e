"""The beta-binomial and sinh-arcsinh models of cNORM."""
