subdir('cudaimaging')
subdir('arrayio')
