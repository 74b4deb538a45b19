package io.epp.scheduling.api;

/**
 * An identity that flow control takes as the tenant of a request without a fairness header. The first one that a config
 * declares is used. If it throws, the request belongs to the default tenant.
 */
public interface TenantIdentity extends RequestIdentity {}
