from gausszoo.cli import main

raise SystemExit(main())
