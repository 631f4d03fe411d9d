// The API reference. Its validator is off, as that is a service on the internet.

globalThis.SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null });
