from ngramlm.cli.main import run

run()
