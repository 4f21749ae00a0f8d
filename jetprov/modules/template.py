"""`template`: a Jinja2 file, rendered for each board."""

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.delivery import DeliveryArguments, Destination, deliver, observe_destination


class TemplateArguments(DeliveryArguments):
    src: AnyPath = Field(description="The template, on the controller.")


class Template(Module[TemplateArguments, Destination]):
    """Renders a template with the board's variables and writes the result."""

    name = "template"
    Arguments = TemplateArguments

    def __init__(self, arguments: TemplateArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._source = sources.find("src", arguments.src, "templates")
        self._content = Content.of(sources.render_file(self._source))

    def observe(self, board: Reader, situation: Situation) -> Destination:
        return observe_destination(board, self.arguments, self._source.name, situation)

    def diff(self, state: Destination, situation: Situation) -> Change:
        return deliver(self._content, self.arguments, state, situation)
