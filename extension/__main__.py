from oddduck.cli import main

main(prog_name="oddduck")
