-- Marks the point in an upgrade where the functions of earlier releases are shut out. This migration
-- and the later ones run only after that. It changes nothing itself.
DO 0;
