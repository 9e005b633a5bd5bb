services:
  tejun:
    build: .
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ${WORKFLOWS:-./workflows}:/workflows
      - journal:/journal
    env_file:
      - {path: "${WORKFLOWS:-./workflows}/.env", required: false}
    init: true               # Reaps the processes that a script leaves behind.
    stop_grace_period: 40s   # The server gives running steps 20 s, and may need 15 more to stop the rest.
    restart: unless-stopped

volumes:
  journal:
