/**
 * Takes the engines' KV events from ZeroMQ and hands each rank's on in an unbroken order. All state belongs to the
 * subscriber's thread, unless its class says otherwise.
 */
@NullMarked
package io.epp.kvevents.zmq;

import org.jspecify.annotations.NullMarked;
