from b2m.launch import main

main()
