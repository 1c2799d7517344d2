exports_files(["target_test.sh"])
