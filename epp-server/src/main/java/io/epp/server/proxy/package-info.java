/**
 * The HTTP/1.1 proxy behind {@code --http-port} and {@code epp sidecar}. A request, its legs and their connections all
 * stay on the event loop of the client's connection.
 */
@NullMarked
package io.epp.server.proxy;

import org.jspecify.annotations.NullMarked;
