from flowlab.cli.main import main

main()
