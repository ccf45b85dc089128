from sightmark.cli import main

main()
