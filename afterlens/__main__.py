from afterlens.cli import main

main()
