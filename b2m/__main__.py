from b2m.cli.main import main

main()
