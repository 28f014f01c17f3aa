client:
  # Extensions that the library does not have.
  - auth/client-credentials-jwt
  - auth/cross-app-access-complete-flow
  # Its metadata names another issuer than the address that it is served at, so RFC 8414 (3.3) forbids using it.
  - auth/2025-03-26-oauth-metadata-backcompat
