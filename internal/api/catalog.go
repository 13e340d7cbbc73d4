package api

func (s *server) addCatalogRoutes() {}
