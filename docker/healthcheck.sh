#!/bin/sh
# Asks for /healthz and not /readyz, since a first scan may take hours. A certificate names the
# public host, so it is not checked here.
case $SLABD_LISTEN in
0.0.0.0:*) address=127.0.0.1:${SLABD_LISTEN##*:} ;;
'[::]':*) address="[::1]:${SLABD_LISTEN##*:}" ;;
*) address=$SLABD_LISTEN ;;
esac
exec curl --fail --silent --show-error --insecure --noproxy '*' \
    "http${SLABD_TLS_CERT:+s}://$address/healthz"
