summary: a developer preview
module: agx-orin
release: 34.1.1
offers: [35.1.0]
assumed: [that nvpmodel and jetson_clocks behave as on r35]
