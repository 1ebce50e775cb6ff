"""Model import: IFC and mesh files to a Building."""
