"""Refuse a change to a standing stack that would lose its database, an address or money."""

from deploy_config import Parameters, template


def check_application(live: Parameters, new: Parameters) -> None:
    """A blank GoLiveAt means the first migration, which can be long before money went live."""
    if new["GoLiveAt"] or new["LeaveOut"] == "money":
        return
    why = "or payments that your old system has credited could be credited again"
    if live.get("LeaveOut") == "money":
        raise ValueError(
            "[application] needs GoLiveAt to add money. Set it to the time at which Makegood "
            f"takes over payments, {why}"
        )
    if live.get("GoLiveAt"):
        raise ValueError(f'[application] must keep a GoLiveAt (now "{live["GoLiveAt"]}"), {why}')


def check_foundation(stack: str, live: Parameters, new: Parameters) -> None:
    # An older release's stack lacks the newer parameters, and is as their defaults would make it.
    declared = template("foundation")["Parameters"]
    old = {key: rules["Default"] for key, rules in declared.items()} | live

    def keep(key: str, why: str) -> None:
        if new[key] != old[key]:
            raise ValueError(f'[foundation] {key} must stay "{old[key]}": {why}')

    keep("NetworkCidr", "another network would replace everything in it")
    keep("AllocationA", "the providers allow the address that is in use")
    if old["MultiAz"] == "true":
        keep("AllocationB", "the providers allow the address that is in use")
    if new["MultiAz"] == "true" and not has_second_address(old) and not new["AllocationB"]:
        raise ValueError(
            "[foundation] MultiAz would go out through an address that no provider knows. Deploy "
            "with SecondAddress = true first, and have them allow both of OutboundAddresses"
        )
    if new["MultiAz"] == "true" and not new["AllocationB"]:
        keep("AllocationB", "without it, an address that no provider knows would be used")

    is_renamed = (new["DatabaseIdentifier"] or stack) != (old["DatabaseIdentifier"] or stack)
    if new["DatabaseSnapshot"] not in ("", old["DatabaseSnapshot"]):
        if not is_renamed:
            raise ValueError("[foundation] needs a new DatabaseIdentifier, to restore a snapshot")
        return
    keep("DatabaseSnapshot", "without it, the database would be replaced by an empty one")
    if is_renamed:
        keep("DatabaseIdentifier", "another name would replace the database")
    if new["MultiAz"] == "false" and chooses_zone(new) != chooses_zone(old):
        needed = str(chooses_zone(old)).lower()
        raise ValueError(
            f"[foundation] needs DatabaseBesideNat = {needed}: a database cannot change its zone"
        )


def has_second_address(values: Parameters) -> bool:
    return "true" in (values["MultiAz"], values["SecondAddress"]) or bool(values["AllocationB"])


def chooses_zone(values: Parameters) -> bool:
    return values["DatabaseBesideNat"] == "true" and values["MultiAz"] == "false"
