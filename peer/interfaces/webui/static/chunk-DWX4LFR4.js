import{j as o}from"/static/chunk-MBASAMCA.js";o();
