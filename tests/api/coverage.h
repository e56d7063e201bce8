/* Holds the tests to the route table, so that a route cannot be added without one. */
#pragma once

/* Each is tested by one program. */
enum area { AREA_SERVICE, AREA_MODELS, AREA_HUB, AREA_FRAMES, AREA_CACHES, AREA_INGEST };

/* Fails unless each route of this area has answered with a success since the server started. */
void assert_routes_were_reached(enum area area);
