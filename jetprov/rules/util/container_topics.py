"""What rules can know of a board's containers."""

from jetprov.facts.containers import DockerCensus, DockerSurvey
from jetprov.rules._readings import NotApplicable, OnlyRoot, Site, Steps, topic


@topic("the containers")
def docker(site: Site) -> Steps[DockerCensus]:
    survey = site.survey(DockerSurvey)
    yield
    if (found := survey.census()) is None:
        raise NotApplicable
    if found.containers and not site.is_root:
        raise OnlyRoot("the files of containers")
    return found
