from drivers.sim.profile import load_profile
from tests.support.command import wait_for
from tests.support.language import sequence_of


def io_step(**fields):
    base = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "600ms"}
    return {"workload": base | fields}


def idle_step(**fields):
    return {"idle": {"duration": "300ms", "settle": "100ms"} | fields}


def changed_profile(rig, name, **changes):
    return str(rig.write("drive.yaml", load_profile(name).model_dump(mode="json") | changes))


def start(service, *steps, **fields):
    return service.sequences.start(sequence_of({"steps": list(steps), **fields}))


def ended(service, run, deadline_s=90):
    wait_for(lambda: service.runs.get(run.id, first_segment=None).ended, deadline_s)
    return service.runs.get(run.id)


def at_step(service, run, number):
    wait_for(lambda: (progress := service.runs.get(run.id).progress) and progress.step == number)


def beyond_edges(segment):
    """Its warnings, but for the one that a busy host gives any short window."""
    return [finding.text for finding in segment.findings if finding.code != "edges"]
