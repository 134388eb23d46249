from decimal import Decimal


def rounded(value):
    return f"{Decimal(f'{value:.4g}'):,f}" if value else "0"
