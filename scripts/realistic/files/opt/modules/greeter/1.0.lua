whatis("The program greet, which only this module provides")
prepend_path("PATH", "/opt/greeter/bin")
setenv("GREETING", "hello")
