from skysift.cli.main import run

run()
