def tip(cents, percent):
    """It is worked out in integers, as round() would take half a cent to the even one."""
    return (cents * percent + 50) // 100
