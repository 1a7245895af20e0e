import{j as o}from"/static/chunk-DZAZJR4H.js";o();
