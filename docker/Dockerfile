# Build from the top of the checkout:  docker build -f docker/Dockerfile -t slabd .
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS build
COPY . /source
RUN /source/run package

FROM $BASE
COPY --from=build /source/build/slabd_*.deb /tmp/
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive \
       apt-get install -y -qq --no-install-recommends /tmp/slabd_*.deb curl \
    && apt-get clean \
    && rm -rf /tmp/slabd_*.deb /var/lib/apt/lists/* \
    && useradd --uid 8420 --user-group --no-create-home --home-dir /tmp slabd \
    && install -d /data \
    && install -d -o slabd -g slabd /store
COPY docker/healthcheck.sh /usr/local/bin/slabd-healthcheck

# Open MPI wants a home, also for a user that has no entry in /etc/passwd.
ENV SLABD_DATA=/data SLABD_STORE=/store SLABD_LISTEN=0.0.0.0:8420 HOME=/tmp
USER 8420:8420
VOLUME /store
EXPOSE 8420
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["slabd-healthcheck"]
ENTRYPOINT ["slabd"]
CMD ["serve"]
