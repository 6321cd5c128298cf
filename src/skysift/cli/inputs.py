"""The options of `InputConfig`: the events, the background and the instrument response."""

from argparse import ArgumentParser


def add_input_arguments(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "events",
        nargs="+" if required else "*",
        metavar="EVENTS",
        help="event files, one for each sample: text, FITS, ECSV, VOTable, NumPy, HDF5, Parquet "
        "or ROOT; FILE:NAME picks one of a file's tables",
    )
    add = parser.add_argument_group("reading events").add_argument
    add(
        "--cut",
        dest="cuts",
        action="append",
        metavar="CONDITION|REGION",
        help="keep the events that meet a condition, such as 'dec>0' or 'energy>=38', or lie in "
        "a region that --mask takes, such as disc:ra=,dec=,radius=; repeatable",
    )
    add(
        "--mask",
        dest="masks",
        action="append",
        metavar="REGION",
        help="leave out a region, in data and trials alike: 'abs(b)<10', "
        "disc:ra=,dec=,radius= or a sky map's non-zero pixels; repeatable",
    )
    add(
        "--column",
        dest="columns",
        action="append",
        metavar="FIELD=COLUMN[:UNIT]",
        help="the column (name, number from 1, or none) that holds ra, dec, l, b, zenith, "
        "azimuth, mjd, energy, error or instrument; repeatable",
    )
    add("--angles", choices=["deg", "rad"], help="the unit of angles whose columns state none")
    add(
        "--map-frame",
        choices=["equatorial", "galactic"],
        help="the frame of sky maps that name none",
    )
    add(
        "--site",
        help="take directions from zenith, azimuth and time at this detector: antares, arca, "
        "orca, auger, hawc, icecube or latitude=,longitude=",
    )
    add(
        "--azimuth",
        metavar="CONVENTION",
        help="with --site: north-east (from north through east), east-north, north-west, "
        "south-west, south-east, icecube or antares-utm",
    )
    add(
        "--skip-bad-rows",
        action="store_true",
        default=None,
        help="leave out rows with a missing or impossible value, and repeats of a row",
    )


def add_background_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("background").add_argument
    add(
        "--scramble",
        choices=("time", "ra"),
        help="shuffle times, or draw RA uniformly (default: time, in samples that have times)",
    )
    add(
        "--exposure",
        metavar="latitude=DEG,max_zenith=DEG",
        help="draw the background from the analytic exposure of a ground array",
    )
    add("--background-map", metavar="FILE", help="draw the background from a sky map")


def add_response_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "instrument response",
        "for the likelihood and for fluxes; give each once for each events file, or a response, "
        "effective area or point spread once for all",
    )
    for flag, metavar, help in (
        (
            "--response",
            "FILE",
            "a smearing table, a migration matrix or simulated events, to fit a spectrum",
        ),
        ("--effective-area", "FILE", "a table of effective area by energy and declination"),
        (
            "--psf",
            "PROFILE",
            "the point spread: gaussian, king[:gamma=2,scale=1] or response (default: the "
            "response's if it has one, or else gaussian)",
        ),
        ("--livetime", "DAYS|FILE", "good time intervals, or the live time in days"),
    ):
        group.add_argument(flag, action="append", metavar=metavar, help=help)
