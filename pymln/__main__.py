from pymln.cli.main import run

run()
