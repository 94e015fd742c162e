"""`geodetect train`."""

from typing import Any

import click

from geodetect.cli import options
from geodetect.cli.display import Display


@click.command()
@click.argument("scenes", metavar="RESULT.gpkg | DATASET | SCENE...", nargs=-1)
@click.option("--labels", metavar="FILE", help="Boxes or outlines, a reviewed result, COCO, YOLO or Pascal VOC.")
@click.option(
    "--label-field", metavar="NAME", help="The field that holds the class; default: label, class or the like."
)
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file, such as mine.safetensors.")
@click.option("--aoi", metavar="FILE", help="Where every object is labelled; other ground is ignored.")
@click.option(
    "--from",
    "start",
    metavar="aircraft|tpp|imagenet|MODEL",
    help="What to start from; default: the bundled model that the labels name, else imagenet.",
)
@click.option("--minutes", type=float, default=10, show_default=True, help="How long to train.")
@click.option(
    "--moves/--fixed",
    default=None,
    help="Whether the objects move between dates, as ships do; default: as the label or the starting model suggests.",
)
@options.reading
@options.services
@options.device
@click.option("--overwrite", is_flag=True, help="Replace the model file if it exists.")
@options.progress
def command(progress: str, **given: Any) -> None:
    """Train a model on your own labels.

    A reviewed result, or a dataset's folder, leads to its own imagery. Scenes need --labels.
    """
    import geodetect

    with Display(progress) as display:
        card = geodetect.train(progress=display, **given)
        # The starting model is scored on the first label alone.
        before, after = card.scores.get("before"), card.scores[card.labels[0]]
        by_label = {label: card.scores[label] for label in card.labels}
        if before and after["ap50"] < before["ap50"]:
            display.message("The starting model did better on the held-out objects. Label more, or keep using it.")
        sentences = [
            f"On {scores['truths']} held-out objects{f' labelled {label}' * (len(by_label) > 1)}: "
            f"{_figures(scores, before if scores is after else None)}."
            for label, scores in by_label.items()
        ]
        text = f"{' '.join(sentences)} Wrote {given['output']}."
        display.summary(text, before=before, after=after, by_label=by_label, output=given["output"])


def _figures(scores: dict[str, float], before: dict[str, float] | None) -> str:
    titles = {"ap50": "AP50", "map": "mAP", "precision": "precision", "recall": "recall"}
    return ", ".join(
        f"{title} {f'{before[key]:.2f} -> ' if before else ''}{scores[key]:.2f}" for key, title in titles.items()
    )
