from known import helpdesk

import eelma
from eelma import workers


def test_all_measures_give_the_same_on_one_core_as_side_by_side(monkeypatch):
    monkeypatch.setattr("eelma.api.running._WORTH_A_PROCESS", 0)
    log, found = helpdesk.crowd(), []
    for cores in (1, 3):
        monkeypatch.setattr(workers, "usable_cpus", lambda cores=cores: cores)
        result = eelma.estimate(log, progress=False)
        found.append((result.to_dict(), list(result.steps)))
    assert found[0] == found[1]
    assert not any(result.measures.values())
