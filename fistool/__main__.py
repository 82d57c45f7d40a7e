from fistool.cli import main

main(prog_name="fistool")
