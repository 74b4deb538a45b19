package io.epp.scheduling.api;

/** Anything that an EndpointPickerConfig can declare. */
public interface Plugin {}
