RATES = {"home": 4.0, "abroad": 11.0}


def shipping_cost(kilos: float, zone: str = "home") -> dict:
    """The price of sending a parcel to the zone `home` or `abroad`."""
    if zone not in RATES:
        raise ValueError(f"we do not ship to `{zone}`")
    return {"price": round(RATES[zone] + 1.5 * kilos, 2)}
