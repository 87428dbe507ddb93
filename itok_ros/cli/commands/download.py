"""Fetch the pretrained models, after which nothing needs a network."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--paper", action="store_true", help="the non-commercial paper model too")
    parser.add_argument(
        "--training", action="store_true", help="SAM for `itok label` and VGG for LPIPS too"
    )


def run(arguments: argparse.Namespace) -> None:
    from itok_ros.language import model
    from itok_ros.tokenizer.small import backbone

    print(f"{backbone.REPOSITORY}: {backbone.download()}")
    print(f"{model.NAME}: {model.download()}")
    if arguments.training:
        from itok_ros.training import perceptual
        from itok_ros.training.labelling import sam

        print(f"{sam.REPOSITORY}: {sam.download()}")
        print(f"{perceptual.REPOSITORY}: {perceptual.download()}")
    if arguments.paper:
        from itok_ros.tokenizer.paper import checkpoint

        print(f"{checkpoint.REPOSITORY}: {checkpoint.download()}")
