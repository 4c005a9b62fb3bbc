version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gosec, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    gosec:
      excludes:
        - G115 # conversions of lengths and times, which are bounded where they are read
        - G304 # files that the operator names
  exclusions:
    rules:
      # Tests start programs and roll seeded dice.
      - path: (_test\.go|internal/testbed/|storetest/|bench/)
        linters: [gosec]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
