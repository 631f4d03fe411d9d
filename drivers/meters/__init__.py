"""The instruments that measure and supply power, one package for each family."""
