"""DeepSeek's own request validator and prompt renderer, from the `tokens` extra."""

from array import array
from typing import TYPE_CHECKING

from reasonix_nb.context.template import SPELLINGS
from reasonix_nb.context.tokens import encode, require_encoder
from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import PRO

if TYPE_CHECKING:
    from deepseek_recipe import Conversation

_MARKS = {spelling: mark for mark, spelling in SPELLINGS.items()}


class Invalid(ReasonixError):
    """DeepSeek would answer this request with a 400."""


def validate(request: Json | bytes, model: str) -> "Conversation":
    require_encoder()
    import deepseek_recipe as recipe

    versions = recipe.ModelVersion
    options = recipe.ConversionOptions(
        reasoning_content_behavior=recipe.ReasoningContentBehavior.Reject
    ).with_model_alias(model, versions.DeepseekV4Pro if model == PRO else versions.DeepseekV41Flash)
    try:
        return recipe.ChatCompletionRequest(request).convert(options).conversation
    except recipe.ConversionError as error:
        raise Invalid(str(error)) from None
    except ValueError as error:
        raise Invalid(
            f"Failed to deserialize the JSON body into the target type: {error}"
        ) from None


def token_ids(body: Json) -> list[int]:
    """The prompt's exact token ids. Raises `Invalid` where DeepSeek would answer 400."""
    conversation = validate(body, body["model"])
    import deepseek_recipe as recipe

    encoding = recipe.DeepseekV4Encoding if body["model"] == PRO else recipe.DeepseekV41Encoding
    rendered = encoding().render_conversation(conversation)
    text, ids, done = rendered.prompt, array("I"), 0
    for start, end in [*rendered.special_ranges, (len(text), len(text))]:
        ids.frombytes(encode(text[done:start] + _MARKS.get(text[start:end], ""), True))
        done = end
    return ids.tolist()
