"""What the default settings do with imperfect data, on independently simulated datasets."""

import argparse
import importlib

TOPICS = ("backgrounds", "repeated_events", "candidates", "fluxes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", choices=TOPICS, help="default: all")
    print("| Situation | Without a source | With a source |\n|---|---|---|")
    for topic in parser.parse_args().topics or TOPICS:
        for row in importlib.import_module(f"validation.defaults.{topic}").measure_rows():
            print(f"| {row.situation} | {row.without_source} | {row.with_source} |", flush=True)


if __name__ == "__main__":
    main()
