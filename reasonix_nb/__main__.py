from reasonix_nb.cli import main

main()
