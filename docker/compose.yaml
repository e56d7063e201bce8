# DATA=/srv/data docker compose -f docker/compose.yaml up -d

services:
  slabd:
    image: slabd
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      - ${PUBLISH:-127.0.0.1:8420}:8420
    environment:
      # Passed on if they are set. Without the write token the server is read-only.
      - SLABD_WRITE_TOKEN
      - SLABD_READ_TOKEN
      - SLABD_RESCAN
    volumes:
      - type: bind
        source: ${DATA:?set DATA to the absolute path of the folder to serve}
        target: /data
        read_only: true
      - store:/store
    read_only: true
    tmpfs:
      - /tmp
    init: true # reaps the ranks of a cancelled job
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    stop_grace_period: 20s # open replies get 10 s
    restart: unless-stopped

volumes:
  store:
