import{j as o}from"/static/chunk-J7LNQHF2.js";o();
